import re
import stat
from datetime import timedelta

import pytest

from ostend import OstendError
from ostend.settings import SETTINGS_FILE, Settings, read_settings, write_settings

URL = 'postgresql://ana:s3cr\\et"@db/photos'


def test_a_new_file_and_no_file_both_give_the_defaults(tmp_path):
    assert read_settings(tmp_path) == Settings()
    write_settings(tmp_path)
    assert read_settings(tmp_path) == Settings()


def test_the_template_shows_the_true_defaults(tmp_path):
    write_settings(tmp_path)
    path = tmp_path / SETTINGS_FILE
    path.write_text(re.sub(r"^# (\w+ = )", r"\1", path.read_text(), flags=re.M))
    settings = read_settings(tmp_path)
    assert settings.schedules == Settings().schedules
    assert (settings.cluster.workers, settings.slurm["queue"]) == (4, "short")


def test_a_password_is_kept_private(tmp_path):
    write_settings(tmp_path, catalog_url=URL, arrays_url="s3://bucket/photos")
    settings = read_settings(tmp_path)
    assert (settings.catalog_url, settings.arrays_url) == (URL, "s3://bucket/photos")
    assert stat.S_IMODE((tmp_path / SETTINGS_FILE).stat().st_mode) == 0o600
    assert "s3cr" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "when"),
    [
        ('"90s"', timedelta(seconds=90)),
        ('"1.5 Hours"', timedelta(minutes=90)),
        ('"30 3 * * *"', "30 3 * * *"),
        ('"Never"', None),
        ("false", None),
    ],
)
def test_schedules_as_people_write_them(tmp_path, text, when):
    (tmp_path / SETTINGS_FILE).write_text(f"[schedules]\r\nscore = {text}\r\n", encoding="utf-8-sig")
    assert read_settings(tmp_path).schedules.score == when


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[schedules]\nrescann = "1m"', "Did you mean rescan"),
        ("[schedules]\nrescan = 10", r"\[schedules\] rescan must be an interval"),
        ('[schedules]\nrescan = "0s"', "from a second"),
        ('[schedules]\nrescan = "61 * * * *"', "Bad minute"),
        ("[schedules]\nlearn_after = true", "whole number, 0 or more"),
        ("[cluster]\nworkers = -1", "whole number, 0 or more"),
        ("cluster = 3", "a section of its own"),
        ('catalog_url = ["postgresql://ana:hunter2@db"]', "text in quotes"),
        ("\ncatalog_url = postgresql://ana:hunter2@db", "line 2"),
    ],
)
def test_a_mistake_is_named_without_its_value(tmp_path, text, message):
    (tmp_path / SETTINGS_FILE).write_text(text)
    with pytest.raises(OstendError, match=message) as caught:
        read_settings(tmp_path)
    assert SETTINGS_FILE in str(caught.value)
    assert "hunter2" not in str(caught.value)
