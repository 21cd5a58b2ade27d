// The other half of ts_client.py: reads an action a line, and prints its value or its error.
const { createInterface } = require("node:readline");
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);

let client;

function transportTo(target) {
  if (typeof target === "string") {
    return new (sdk("client/streamableHttp").StreamableHTTPClientTransport)(new URL(target));
  }
  const [command, ...args] = target;
  return new (sdk("client/stdio").StdioClientTransport)({ command, args, env: process.env });
}

const actions = {
  async connect(target) {
    client = new (sdk("client/index").Client)({ name: "ts-client", version: "1" });
    await client.connect(transportTo(target));
  },
};

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...args] = JSON.parse(line);
    try {
      const value = await (name in actions ? actions[name](...args) : client[name](...args));
      console.log(JSON.stringify({ value }));
    } catch ({ message, code, data }) {
      console.log(JSON.stringify({ error: { message, code, data } }));
    }
  }
  await client?.close();
  process.exit();
}

main();
