// k6's side of the WebSocket benchmark: 64 sockets, each with one message under way.
import { WebSocket } from "k6/experimental/websockets";
import ws from "k6/ws";

const { MODULE, URL, SECONDS } = __ENV;
const message = "x".repeat(100);
export const options = { vus: 64, iterations: 64 };

export default function () {
  const end = Date.now() + SECONDS * 1000;
  const next = (socket) => (Date.now() < end ? socket.send(message) : socket.close());
  const failed = (event) => console.error(event.error);
  if (MODULE === "ws") {
    ws.connect(URL, {}, (socket) => {
      socket.on("open", () => next(socket));
      socket.on("message", () => next(socket));
      socket.on("error", failed);
    });
  } else {
    const socket = new WebSocket(URL);
    socket.onopen = () => next(socket);
    socket.onmessage = () => next(socket);
    socket.onerror = failed;
  }
}
