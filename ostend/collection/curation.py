from ostend.collection.base import Part


class Curation(Part):
    pass
