"""Captures LangChain, LangGraph and deepagents. Nothing here needs importing: a run turns it on."""
