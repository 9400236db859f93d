from ostend.collection.base import Part


class Feedback(Part):
    pass
