"""Translates other tools' traces and transcripts into steps."""
