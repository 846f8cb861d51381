// Carries out a plan with the official TypeScript client, and prints a report.
// README.md gives the form of both. It judges nothing: the Rust tests do.

import { Client, ProtocolError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

interface Plan {
  era: "legacy" | "modern";
  server: { command: string; args: string[] } | { url: string };
  calls: Call[];
  form: Record<string, string>;
}

async function outcome(client: Client, call: Call): Promise<object> {
  try {
    return { result: await client.callTool(call) };
  } catch (error) {
    if (error instanceof ProtocolError) {
      return { error: { code: error.code, message: error.message } };
    }
    throw error;
  }
}

async function run(plan: Plan): Promise<object> {
  // Probing, unlike pinning, shows that the client takes the server for a modern one.
  const mode = plan.era === "modern" ? "auto" : "legacy";
  const client = new Client(
    { name: "interop-typescript", version: "1.0.0" },
    { versionNegotiation: { mode }, capabilities: { elicitation: { form: {} } } },
  );
  const faults: string[] = [];
  client.onerror = (error) => faults.push(String(error));
  const questions: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    questions.push(params.message);
    return { action: "accept", content: plan.form };
  });

  await client.connect(
    "url" in plan.server
      ? new StreamableHTTPClientTransport(new URL(plan.server.url))
      : new StdioClientTransport(plan.server),
  );
  try {
    const { tools } = await client.listTools();
    const outcomes = [];
    for (const call of plan.calls) {
      outcomes.push(await outcome(client, call));
    }
    const protocolVersion = client.getNegotiatedProtocolVersion();
    return { protocolVersion, tools, outcomes, questions, faults };
  } finally {
    await client.close();
  }
}

const [plan] = process.argv.slice(2);
if (plan === undefined) {
  throw new Error("usage: node client.ts PLAN_JSON");
}
console.log(JSON.stringify(await run(JSON.parse(plan))));
