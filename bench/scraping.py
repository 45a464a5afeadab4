"""What it costs a job to have its metrics scraped every second."""

import statistics
import threading
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import engines
import prepare
from measure import Process, free_addresses, median, print_table, run, spread

ROWS = 100_000_000
SCRIPT = f"""
CREATE TABLE events (k INT, v BIGINT) WITH (
  'connector' = 'datagen', 'number-of-rows' = '{ROWS}', 'rows-per-second' = '{ROWS}',
  'fields.k.min' = '1', 'fields.k.max' = '100000');
CREATE TABLE totals (k INT, n BIGINT, total BIGINT) WITH ('connector' = 'blackhole');
INSERT INTO totals SELECT k, COUNT(*), SUM(v) FROM events GROUP BY k;
"""
SERVER_THREADS = ("flott-web", "flott-observer")


@dataclass
class Scraper:
    """Fetches `/metrics` once a second, and notes the share of the process's CPU time that went to the server."""

    address: str
    process: Process
    done: threading.Event = field(default_factory=threading.Event)
    scrapes: int = 0
    server_share: float = 0.0

    def scrape(self) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while not self.done.wait(1):
            # The job may end at any moment.
            with suppress(OSError), direct.open(f"http://{self.address}/metrics", timeout=5) as page:
                if b"numRecordsIn" in page.read():
                    self.scrapes += 1
                    self.server_share = self.server_seconds() / self.process.cpu_seconds()

    def server_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.child.pid}/task").iterdir()
        own = [thread for thread in threads if (thread / "comm").read_text().strip() in SERVER_THREADS]
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in own) / 1e9


def cost(pairs: int) -> None:
    folder = prepare.empty_folder("scraping")
    script, output = folder / "totals.sql", folder / "stdout"
    script.write_text(SCRIPT)
    command = engines.flott(script)
    plain, scraped, shares = [], [], []
    for _ in range(pairs):
        plain.append(run(command, output))
        [address] = free_addresses(1)
        with Process([*command, "--web", address], output) as process:
            scraper = Scraper(address, process)
            thread = threading.Thread(target=scraper.scrape, daemon=True)
            thread.start()
            scraped.append(process.wait())
            scraper.done.set()
            thread.join()
        if scraper.scrapes < max(1, scraped[-1].seconds - 2):
            raise SystemExit(f"only {scraper.scrapes} scrapes succeeded in {scraped[-1].seconds:.1f} s")
        shares.append(scraper.server_share)
    lost = statistics.median(1 - alone.seconds / watched.seconds for alone, watched in zip(plain, scraped, strict=True))
    print_table(
        [f"Running totals of {ROWS:,} rows", "Measured"],
        [
            ["Seconds without a server", f"{median(plain).seconds:.2f}; {spread(plain)}"],
            ["Scraped every second", f"{median(scraped).seconds:.2f}; {spread(scraped)}"],
            ["Throughput lost, median of the pairs", f"{lost:.1%}"],
            ["The server's share of the CPU time", f"{statistics.median(shares):.2%}"],
        ],
    )
