"""The web app: its REST API, pages and dashboard."""
