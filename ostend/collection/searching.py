from ostend.collection.base import Part


class Searching(Part):
    pass
