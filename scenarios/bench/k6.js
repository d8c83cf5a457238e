// k6's side of the benchmark: the same requests, 64 in flight.
import encoding from "k6/encoding";
import exec from "k6/execution";
import grpc from "k6/net/grpc";
import http from "k6/http";
import { check } from "k6";
import { Counter } from "k6/metrics";

const { WORK, TARGET, SIZE, SECONDS } = __ENV;
const failures = new Counter("failures");
export const options = {
  vus: WORK === "grpc" || WORK === "http2" ? 1 : 64, // one user has one connection
  insecureSkipTLSVerify: true,
  duration: `${SECONDS}s`,
  discardResponseBodies: WORK !== "journey",
  thresholds: { failures: ["count==0"] },
};

const client = new grpc.Client();
client.load(["."], "bench.proto");
const json = { headers: { "Content-Type": "application/json" }, tags: { name: "item" } };

export default async function () {
  if (WORK === "grpc") {
    client.connect(TARGET, { plaintext: true });
    const message = { data: encoding.b64encode(new Uint8Array(Number(SIZE)).fill(7).buffer) };
    const end = Date.now() + SECONDS * 1000;
    const worker = async () => {
      while (Date.now() < end) {
        const reply = await client.asyncInvoke("bench.Sink/Put", message);
        if (reply.status !== grpc.StatusOK) failures.add(1);
      }
    };
    await Promise.all(Array.from({ length: 64 }, worker));
    client.close();
  } else if (WORK === "http2") {
    const end = Date.now() + SECONDS * 1000;
    const worker = async () => {
      while (Date.now() < end) {
        const reply = await http.asyncRequest("GET", `https://${TARGET}/`);
        if (reply.status !== 200 || reply.proto !== "HTTP/2.0") failures.add(1);
      }
    };
    await Promise.all(Array.from({ length: 64 }, worker));
  } else if (WORK === "journey") {
    const order = JSON.stringify({ name: `item-${exec.scenario.iterationInTest}`, count: 2 });
    const { id } = http.post(`http://${TARGET}/orders`, order, json).json();
    const reply = http.get(`http://${TARGET}/orders/${id}`, { tags: { name: "read" } });
    if (!check(reply, { "the same order": (read) => read.json().id === id })) failures.add(1);
  } else {
    const seq = WORK === "templated" && exec.scenario.iterationInTest;
    const reply =
      WORK === "templated"
        ? http.post(`http://${TARGET}/items/${seq}`, JSON.stringify({ id: seq, name: `item-${seq}` }), json)
        : http.get(`http://${TARGET}/`);
    if (reply.status !== 200) failures.add(1);
  }
}
