from ostend.collection.base import Part


class Library(Part):
    pass
