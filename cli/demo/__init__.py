"""The demo: its agent, its invented customers, and its scripted model. Private."""
