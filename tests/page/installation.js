// monoq as the chart runs it, on loopback: a real API server, replicas with TLS, and their Service.
import { Buffer } from "node:buffer";
import { execFile, spawn } from "node:child_process";
import { X509Certificate, createHash, createSign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

/** Like kube-proxy, it picks an endpoint for each new connection, and leaves open ones alone. */
class Service {
  endpoints = [];
  #sockets = new Set();
  #turn = 0;
  #listener = createServer((near) => {
    const far = connect(this.endpoints[this.#turn++ % this.endpoints.length].port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      this.#sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });

  async open() {
    await once(this.#listener.listen(0, "127.0.0.1"), "listening");
    return `https://127.0.0.1:${this.#listener.address().port}`;
  }

  close() {
    this.#listener.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}

class Replica {
  log = "";

  constructor(folder) {
    this.process = spawn(process.env.MONOQ, ["run", "--kubeconfig=monoq.kubeconfig", "--listen=127.0.0.1:0",
      "--require-token", "--tls-cert=tls.crt", "--tls-key=tls.key", "--leader-elect", "--lease-duration=8s",
    ], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
    this.process.stderr.on("data", (chunk) => { this.log += chunk; });
    this.exited = once(this.process, "exit");
  }

  get port() {
    return Number(/listens on https:\/\/127\.0\.0\.1:(\d+)/.exec(this.log)[1]);
  }

  async says(words) {
    while (!this.log.includes(words)) {
      await Promise.race([once(this.process.stderr, "data"),
        this.exited.then(() => Promise.reject(new Error(`monoq ended: ${this.log}`)))]);
    }
  }
}

export class Installation {
  service = new Service();
  #replicas = [];
  #plane;

  async start() {
    this.#plane = spawn("python3", ["-B", "tests/page/plane.py"],
      { stdio: ["pipe", "pipe", "inherit"], env: { ...process.env, PYTHONPATH: "tests:tests/live" } });
    for await (const line of createInterface(this.#plane.stdout)) return this.folder = line;
    throw new Error("the control plane did not start");
  }

  async stop() {
    this.service.close();
    for (const replica of this.#replicas) replica.process.kill("SIGKILL");
    this.#plane.stdin.end();
    if (this.#plane.exitCode === null) await once(this.#plane, "exit");
  }

  async run(program, args, input = "") {
    const running = promisify(execFile)(program, args, { cwd: this.folder });
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout.trim();
  }

  kubectl(words, input) {
    return this.run("kubectl", ["--kubeconfig=admin.kubeconfig", "--cache-dir=cache", ...words.split(" ")], input);
  }

  create(...items) {
    return this.kubectl("create --validate=false -o json -f -",
      JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  }

  /** Resolves once the replica is an endpoint. */
  async addReplica() {
    const replica = new Replica(this.folder);
    this.#replicas.push(replica);
    await replica.says("every list is complete");
    this.service.endpoints.push(replica);
    return replica;
  }

  dropEndpoint(replica) {
    this.service.endpoints = this.service.endpoints.filter((each) => each !== replica);
  }

  /** The digest of the served key, by which a browser can be told to trust just that. */
  get pin() {
    const key = new X509Certificate(readFileSync(`${this.folder}/tls.crt`)).publicKey;
    return createHash("sha256").update(key.export({ type: "spki", format: "der" })).digest("base64");
  }

  /**
   * Returns a service account's token that is accepted for so many more seconds. The API server issues none for
   * under ten minutes, so this signs it with the test's own key. The server allows a minute for clocks that differ.
   */
  shorten(token, seconds) {
    const [header, payload] = token.split(".");
    const exp = Math.floor(Date.now() / 1000) + seconds - 60;
    const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), iat: exp - 600, nbf: exp - 600, exp };
    const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
    const key = readFileSync(`${this.folder}/clients.key`);
    return `${signed}.${createSign("RSA-SHA256").update(signed).sign(key, "base64url")}`;
  }
}
