import os

from benchmarks.load import run


def test_sixteen_simulated_users_while_an_ingest_and_a_learn_run(tmp_path):
    outcome = run(tmp_path, users=16, seconds=float(os.environ.get("OSTEND_LOAD_SECONDS", 120)))
    assert outcome.errors == []
    assert outcome.logged == outcome.acknowledged
    assert outcome.new_images_found > 0
    for diary in outcome.diaries:
        assert any(diary.marks.values())
        assert diary.versions == sorted(diary.versions)
        assert diary.versions[0] < diary.versions[-1] == outcome.newest_version
