/** The dashboard beside real services. Run it as `cargo xtask services -- npm --prefix tests/browser run services`. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import test from "node:test";

import { socketTable, startFlott, takeSavepoint, watchScript } from "./support.js";

const SECRET = "not-the-password";

/** @param {string} name */
const variable = (name) => process.env[name] ?? assert.fail("run this under `cargo xtask services`");

const login = `'username' = '${variable("DATABASE_USER")}', 'password' = '${SECRET}'`;
const at = (/** @type {string} */ port) => `127.0.0.1:${variable(port)}`;

/** @type {[service: string, options: string, error: RegExp][]} Tables whose logins are refused. */
const REFUSED = [
  ["Kafka", `'connector' = 'kafka', 'topic' = 't', 'format' = 'csv', 'scan.startup.mode' = 'earliest-offset',
    'properties.bootstrap.servers' = '${variable("KAFKA_SASL_BOOTSTRAP")}', 'properties.security.protocol' = 'SASL_SSL',
    'properties.ssl.truststore.type' = 'PEM', 'properties.ssl.truststore.location' = '${variable("KAFKA_CERTIFICATES")}/ca.pem',
    'properties.sasl.mechanism' = 'PLAIN', 'properties.sasl.jaas.config' =
      'org.apache.kafka.common.security.plain.PlainLoginModule required username="${variable("KAFKA_USER")}" password="${SECRET}";'`,
  /authentication/i],
  ["PostgreSQL", `'connector' = 'jdbc', 'table-name' = 't',
    'url' = 'jdbc:postgresql://${at("POSTGRES_PORT")}/postgres?user=${variable("DATABASE_USER")}&password=${SECRET}'`, /authentication/],
  ["MySQL", `'connector' = 'jdbc', 'table-name' = 't', 'url' = 'jdbc:mysql://${at("MYSQL_PORT")}/mysql', ${login}`, /Access denied/],
  ["MySQL's log", `'connector' = 'mysql-cdc', 'hostname' = '127.0.0.1', 'port' = '${variable("MYSQL_PORT")}',
    'database-name' = 'd', 'table-name' = 't', ${login}`, /Access denied/],
  ["S3", "'connector' = 'filesystem', 'format' = 'csv', 'path' = 's3://flott/in/'", /403|Signature/],
];

for (const [service, options, error] of REFUSED) {
  test(`the error of a refused login to ${service} is shown without the password`, async (t) => {
    // The first job holds the script up until the page is open.
    const gate = await socketTable(t);
    const { page, flott } = await watchScript(t, `SET 'table.dml-sync' = 'true'; SET 's3.endpoint' = '${variable("S3_ENDPOINT")}';
      SET 's3.access-key' = '${variable("AWS_ACCESS_KEY_ID")}'; SET 's3.secret-key' = '${SECRET}';
      CREATE TABLE gate (n INT) WITH (${gate.options});
      CREATE TABLE refused (n INT ${options.includes("cdc") ? "PRIMARY KEY NOT ENFORCED" : ""}) WITH (${options});
      CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
      INSERT INTO nowhere SELECT n FROM gate; INSERT INTO nowhere SELECT n FROM refused;`);
    /** @type {Promise<string>[]} */
    const answers = [];
    page.on("response", (response) => answers.push(response.text().catch(() => "")));
    await page.locator("#phase", { hasText: "running" }).waitFor();
    (await gate.connection).end();

    assert.equal(await flott.ended, 1);
    assert.match(flott.output.stderr, error);
    await page.locator("#alerts", { hasText: error }).waitFor();
    for (const text of [await page.content(), flott.output.stderr, ...(await Promise.all(answers))]) assert.ok(!text.includes(SECRET), text);
  });
}

test("a savepoint to S3 is taken from the page, and restores", async (t) => {
  const { page, folder } = await watchScript(t, `CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20',
      'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '1000000');
    CREATE TABLE shown (n INT) WITH ('connector' = 'print'); INSERT INTO shown SELECT n FROM numbers;`);
  await page.locator('[data-figure="Records written"] .note', { hasText: /^[1-9]/ }).waitFor();
  await takeSavepoint(page, `s3://flott/${randomUUID()}`);
  const path = (await page.locator("#outcome.good code").innerText()).replace("-s ", "");
  assert.match(path, /^s3:\/\/flott\/.*\/savepoint-/);

  const restored = startFlott(t, folder, ["run", "-p", "1", "-s", path, "job.sql"]);
  assert.ok(Number((await restored.printed("stdout", /\+I\[(\d+)\]/))[0]) > 1);
});
