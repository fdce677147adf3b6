from fanbench.services import wakefulness


def test_a_small_virtual_machine_is_kept_awake_unless_its_store_waits_for_the_disk(monkeypatch):
    monkeypatch.delenv("FANBENCH_KEEP_AWAKE", raising=False)
    monkeypatch.setattr(wakefulness, "own_cores", lambda: [0, 1])
    monkeypatch.setattr(wakefulness, "is_virtual", lambda: True)
    monkeypatch.setattr(wakefulness, "has_cpu_quota", lambda: False)
    assert wakefulness.cores_to_keep_awake(waits_for_disk=False) == (0, 1)
    assert wakefulness.cores_to_keep_awake(waits_for_disk=True) == ()
    monkeypatch.setenv("FANBENCH_KEEP_AWAKE", "1")
    assert wakefulness.cores_to_keep_awake(waits_for_disk=True) == (0, 1)
