from ostend.collection.base import Part


class Learning(Part):
    pass
