"""The Streamlit viewer. Private: start it with `tracemask view`."""
