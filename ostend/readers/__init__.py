"""Users' files as plain values: tables, feedback and vectors. Nothing here touches a collection."""
