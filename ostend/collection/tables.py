from ostend.collection.base import Part


class Tables(Part):
    pass
