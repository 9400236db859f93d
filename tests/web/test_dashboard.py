from ostend.web import dashboard
from tests.curated import grouped_collection, teach


def test_it_lists_the_newest_models_and_all_that_can_go_live(tmp_path, monkeypatch):
    monkeypatch.setattr(dashboard, "LISTED_MODELS", 2)
    with grouped_collection(tmp_path / "c") as c:
        teach(c)
        for seed in range(8):
            c.learn("ssem", 4, seed=seed)
            if not seed:
                c.tag("first")
        every, listed = c.models(), dashboard.gather(c, []).models
    assert listed == [model for at, model in enumerate(every) if at < 2 or not model.retired]
    assert len(listed) < len(every) and listed[-1].tags == ["first"]
