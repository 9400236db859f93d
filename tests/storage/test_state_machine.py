"""Any sequence of operations leaves a collection equal to a plain model of it."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from ostend import Collection

users = st.sampled_from(["ana", "ben", "cy"])
has_images = precondition(lambda self: self.present)


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = tempfile.TemporaryDirectory()
        self.collection = Collection.create(Path(self.home.name, "c"), "vectors", "euclidean")
        self.vectors, self.present, self.log = {}, set(), {}

    def teardown(self):
        self.collection.close()
        self.home.cleanup()

    def some(self, data, pool, most=4):
        return data.draw(st.lists(st.sampled_from(sorted(pool)), min_size=1, max_size=most, unique=True))

    @rule(count=st.integers(1, 6))
    def add(self, count):
        keys = [f"image {len(self.vectors) + n}" for n in range(count)]
        rows = np.random.default_rng(len(self.vectors)).normal(size=(count, 3)).astype(np.float32)
        self.collection.add_vectors(keys, rows)
        self.vectors |= dict(zip(keys, rows, strict=True))
        self.present |= set(keys)

    @has_images
    @rule(data=st.data())
    def remove(self, data):
        keys = self.some(data, self.present, 2)
        self.collection.remove(keys)
        self.present -= set(keys)

    @precondition(lambda self: len(self.present) < len(self.vectors))
    @rule(data=st.data())
    def restore(self, data):
        keys = self.some(data, self.vectors.keys() - self.present)
        self.collection.restore(keys)
        self.present |= set(keys)

    @has_images
    @rule(data=st.data(), user=users)
    def mark(self, data, user):
        query, *marked = self.some(data, self.present, 6)
        experience = self.collection.record(user, query, marked[::2], marked[1::2])
        self.log[experience] = user, query, marked[::2], marked[1::2]

    @precondition(lambda self: self.log)
    @rule(data=st.data())
    def withdraw(self, data):
        user = data.draw(st.sampled_from(sorted({one[0] for one in self.log.values()})))
        self.collection.withdraw(user=user)
        self.log = {number: one for number, one in self.log.items() if one[0] != user}

    @rule(method=st.sampled_from([None, "ssem", "robust"]))
    def learn(self, method):
        self.collection.learn(method)

    @rule()
    def compact(self):
        self.collection.maintain()

    @rule()
    def reopen(self):
        self.collection.close()
        self.collection = Collection.open(self.collection.path)

    @invariant()
    def matches_the_model(self):
        keys = [key for key in self.vectors if key in self.present]
        assert self.collection.keys() == keys
        assert {
            e.id: (e.user, e.query, e.positive, e.negative) for e in self.collection.experiences()
        } == self.log
        assert self.collection.vectors(keys).tolist() == [self.vectors[key].tolist() for key in keys]
        query = np.ones(3)
        assert sorted(hit.key for hit in self.collection.search(vector=query, k=500)) == sorted(keys)
        nearest = sorted(keys, key=lambda key: np.linalg.norm(self.vectors[key] - query))
        assert [hit.key for hit in self.collection.search(vector=query, k=500, learned=False)] == nearest


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=15, stateful_step_count=25)
