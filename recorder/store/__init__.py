"""The store and the keyring. Private: docs/format.md describes what they hold."""
