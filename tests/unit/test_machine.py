import shutil

import pytest

from fanbench.analysis.combining import describe_machine
from fanbench.core.manifest import Machine
from fanbench.machine.kernel import cpu_quota_cores, processor_name
from fanbench.machine.memory import available_memory_bytes

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app\n", {"pod/cpu.max": "25000 50000\n", "pod/app/cpu.max": "200000 100000\n"}, 0.5),
        ("4:cpu,cpuacct:/docker/abc\n0::/\n", V1 | {"cpu/cpu.cfs_quota_us": "200000\n"}, 2),
        ("4:cpu:/\n", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, None),
        ("4:cpu:/a\n3:cpuset:/\n", {"cpu/a/cpu.cfs_quota_us": "500\n", "cpu/a/cpu.cfs_period_us": "1000\n"}, 0.5),
        ("", {}, None),
    ],
)
def test_the_tightest_cpu_quota_is_found(groups, files, cores, tmp_path):
    lay_out(tmp_path, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    assert cpu_quota_cores(tmp_path) == cores


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/pod/app\n", {"pod/memory.max": "5000\n", "pod/app/memory.max": "max\n"}, 5_000),
        ("4:memory:/docker/abc\n0::/\n", {"memory/memory.limit_in_bytes": "7000\n"}, 7_000),
        ("0::/\n", {"memory.max": "max\n"}, None),
    ],
)
def test_a_containers_memory_limit_is_found(groups, files, limit, tmp_path):
    lay_out(tmp_path, {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    found = available_memory_bytes(tmp_path)
    assert found == limit if limit else found > 1e7


def test_a_quota_is_part_of_the_description():
    assert describe_machine(Machine("Linux", "Xeon", 64, 0, 1.5)) == "64 x Xeon, limited to 1.5 CPUs (Linux)"


@pytest.fixture
def arm(tmp_path):
    cpuinfo = "processor\t: 0\nBogoMIPS\t: 243.75\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0c\n\n"
    cpus = {f"sys/devices/system/cpu/{name}": "0\n" for name in ("possible", "present", "online")}
    lay_out(tmp_path, {"proc/cpuinfo": cpuinfo} | cpus)
    return tmp_path


@pytest.mark.skipif(not shutil.which("lscpu"), reason="needs lscpu")
def test_an_arm_processor_is_named(arm):
    assert processor_name(arm) == "Neoverse-N1"


def test_without_lscpu_an_arm_processor_is_known_by_its_numbers(arm, monkeypatch):
    monkeypatch.setenv("PATH", str(arm))
    assert processor_name(arm) == "Arm implementer 0x41, part 0xd0c"
