"""Users' tables about their images, and filters on them."""
