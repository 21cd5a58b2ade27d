// The other half of ts_client.py: reads an action a line, and prints its value or its error.
const { createInterface } = require("node:readline");
const sdk = (path) => require(`@modelcontextprotocol/sdk/${path}.js`);
const types = sdk("types");

const EVERY_CAPABILITY = {
  roots: { listChanged: true },
  sampling: {},
  elicitation: { form: {}, url: {} },
  tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
};

let client;
const heard = []; // the server's requests and notifications

function transportTo(target, authProvider) {
  if (typeof target === "string") {
    const { StreamableHTTPClientTransport } = sdk("client/streamableHttp");
    return new StreamableHTTPClientTransport(new URL(target), { authProvider });
  }
  const [command, ...args] = target;
  return new (sdk("client/stdio").StdioClientTransport)({ command, args, env: process.env });
}

// Follows the authorization server's redirects as a browser would, up to the callback.
async function signIn(target, callback) {
  const saved = {};
  const provider = {
    redirectUrl: callback,
    clientMetadata: { redirect_uris: [callback] },
    clientInformation: () => saved.client,
    saveClientInformation: (value) => void (saved.client = value),
    tokens: () => saved.tokens,
    saveTokens: (value) => void (saved.tokens = value),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (value) => void (saved.verifier = value),
    async redirectToAuthorization(url) {
      while (!String(url).startsWith(callback)) {
        url = (await fetch(url, { redirect: "manual" })).headers.get("location");
      }
      saved.code = new URL(url).searchParams.get("code");
    },
  };
  const transport = transportTo(target, provider);
  await newClient().connect(transport).catch((error) => {
    if (!saved.code) throw error;
  });
  await transport.finishAuth(saved.code);
  return provider;
}

function newClient(options) {
  return new (sdk("client/index").Client)({ name: "ts-client", version: "1" }, options);
}

function answerWith(schema, result) {
  client.setRequestHandler(schema, async (request, { taskStore }) => {
    heard.push(request);
    if (!request.params?.task) return result(request.params);
    const task = await taskStore.createTask({});
    await taskStore.storeTaskResult(task.taskId, "completed", result(request.params));
    return { task };
  });
}

function useCapableClient() {
  const { InMemoryTaskStore } = sdk("experimental/tasks/stores/in-memory");
  client = newClient({ capabilities: EVERY_CAPABILITY, taskStore: new InMemoryTaskStore() });
  const sampled = { role: "assistant", model: "fake", content: { type: "text", text: "Sampled" } };
  answerWith(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///project" }] }));
  answerWith(types.CreateMessageRequestSchema, () => sampled);
  answerWith(types.ElicitRequestSchema, ({ mode }) => ({
    action: "accept",
    content: mode === "url" ? undefined : { name: "A name", interpretation: "technical" },
  }));
  client.fallbackNotificationHandler = async (notification) => void heard.push(notification);
}

const actions = {
  async connect(target, { capable, oauthCallback }) {
    const provider = oauthCallback && (await signIn(target, oauthCallback));
    if (capable) useCapableClient();
    else client = newClient();
    await client.connect(transportTo(target, provider));
  },
  heard: (method) => heard.filter((message) => message.method === method),
  async callWithProgress(params) {
    const steps = [];
    const onprogress = (step) => steps.push(step);
    return { result: await client.callTool(params, undefined, { onprogress }), steps };
  },
  callAndCancel: (params) => client.callTool(params, undefined, { signal: AbortSignal.timeout(100) }),
  async startTask(params) {
    const request = { method: "tools/call", params };
    return (await client.request(request, types.CreateTaskResultSchema, { task: {} })).task;
  },
  tasks: (method, ...args) => client.experimental.tasks[method](...args),
  taskResult: (id) => client.experimental.tasks.getTaskResult(id, types.CallToolResultSchema),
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
