"""From marks to models. Nothing here reads or writes storage."""
