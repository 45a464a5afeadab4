"""What the benchmarks need: flott's programs, its peers and the text. Each is made once, in `WORK`."""

import gzip
import os
import shutil
import subprocess
import sys
import urllib.request
from functools import cache
from pathlib import Path

BENCH = Path(__file__).resolve().parent
WORK = Path(os.environ.get("FLOTT_BENCH_WORK", BENCH / ".work")).resolve()
PEERS = ["apache-flink-libraries==2.3.0", "duckdb==2.0.1", "pysimdjson==7.0.2"]
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
COPIES = 10


def flott() -> Path:
    """A release build of the binary."""
    return release_build("--bin", "flott", "")


def example(name: str) -> Path:
    """A release build of one of the crates' examples."""
    return release_build("--example", name, "examples")


@cache
def release_build(kind: str, name: str, folder: str) -> Path:
    if built := os.environ.get("FLOTT_BENCH_BUILT"):
        return Path(built) / name
    subprocess.run(["cargo", "build", "--release", "--locked", "--workspace", kind, name], cwd=BENCH.parent, check=True)
    return BENCH.parent / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / folder / name


@cache
def peers() -> Path:
    """A Python environment that holds DuckDB and Flink's jars."""
    if installed := os.environ.get("FLOTT_BENCH_PEERS"):
        return Path(installed)
    venv = WORK / "peers"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", *PEERS], check=True)
    return venv


def older_flink(version: str) -> Path:
    """A Python environment that holds the jars of another Flink, for connectors that lag behind the peers' one."""
    venv = WORK / f"flink-{version}"
    if not any(venv.glob("lib/python*/site-packages/pyflink/lib")):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", f"apache-flink-libraries=={version}"], check=True)
    return venv


@cache
def pyflink() -> Path:
    """A Python environment that holds PyFlink, whose old dependencies keep it apart from the peers."""
    venv = WORK / "pyflink"
    if not any(venv.glob("lib/python*/site-packages/pyflink/table")):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", "apache-flink==2.3.0"], check=True)
    return venv


@cache
def function_jar(name: str) -> Path:
    """One of this folder's Java functions. From here on, flott finds the Flink that it was compiled against."""
    os.environ["FLINK_HOME"] = str(next(peers().glob("lib/python*/site-packages/pyflink")))
    flink_class_path(peers(), name)
    jar = WORK / f"{name}.jar"
    subprocess.run(["jar", "cf", jar, "-C", WORK / "classes", f"{name}.class"], check=True)
    return jar


@cache
def lookup_connector() -> Path:
    """A folder for Flink's class path that announces the connector `lookup-file`."""
    flink_class_path(peers(), "LookupFile")
    services = empty_folder("lookup-file") / "META-INF" / "services"
    services.mkdir(parents=True)
    (services / "org.apache.flink.table.factories.Factory").write_text("LookupFile\n")
    return services.parent.parent


def flink_class_path(venv: Path, program: str, *more_jars: Path) -> str:
    """Flink's jars, and one of this folder's Java programs compiled."""
    jars = ":".join(map(str, [next(venv.glob("lib/python*/site-packages/pyflink/lib")) / "*", *more_jars]))
    classes = WORK / "classes"
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, BENCH / f"{program}.java"], check=True)
    return f"{classes}:{jars}"


def maven_jar(coordinates: str) -> Path:
    """The jar `group:artifact:version` from Maven Central."""
    group, artifact, version = coordinates.split(":")
    jar = WORK / "jars" / f"{artifact}-{version}.jar"
    if not jar.exists():
        jar.parent.mkdir(exist_ok=True)
        url = f"{MAVEN_CENTRAL}/{group.replace('.', '/')}/{artifact}/{version}/{jar.name}"
        partial, _ = urllib.request.urlretrieve(url, jar.with_suffix(".partial"))
        Path(partial).rename(jar)
    return jar


def dictionary() -> Path:
    """The compressed text of Debian's dict-gcide."""
    path = Path("usr/share/dictd/gcide.dict.dz")
    if (installed := "/" / path).exists():
        return installed
    subprocess.run(["apt-get", "download", "dict-gcide"], cwd=WORK, check=True)
    subprocess.run(["dpkg-deb", "--extract", next(WORK.glob("dict-gcide*.deb")), WORK / "gcide"], check=True)
    return WORK / "gcide" / path


def english() -> Path:
    """A folder with ten copies of the dictionary, less its bytes that are not ASCII."""
    folder = WORK / "english"
    if not folder.exists():
        partial = empty_folder("english.partial")
        with gzip.open(dictionary()) as source, (partial / "0.txt").open("wb") as text:
            while block := source.read(1 << 20):
                text.write(block.translate(None, bytes(range(128, 256))))
        for copy in range(1, COPIES):
            shutil.copy(partial / "0.txt", partial / f"{copy}.txt")
        partial.rename(folder)
    return folder


def warm(path: Path) -> None:
    """Brings a file or a folder's files into the page cache, so that whoever reads them first does not pay."""
    for file in [path, *path.rglob("*")]:
        if file.is_file():
            with file.open("rb", buffering=0) as contents:
                while contents.read(1 << 20):
                    pass


def empty_folder(name: str) -> Path:
    folder = WORK / name
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder
