// Looks at a server's apps as a host would, with the official TypeScript client and the
// extension's own helpers, and prints a report. It judges nothing: the Rust tests do.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";
import { EXTENSION_ID, RESOURCE_MIME_TYPE } from "@modelcontextprotocol/ext-apps/server";

interface Plan {
  era: "legacy" | "modern";
  server: { command: string; args: string[] } | { url: string };
  rendersApps: boolean;
}

async function run(plan: Plan): Promise<object> {
  const mode = plan.era === "modern" ? "auto" : "legacy";
  const extensions = { [EXTENSION_ID]: { mimeTypes: [RESOURCE_MIME_TYPE] } };
  const client = new Client(
    { name: "interop-apps", version: "1.0.0" },
    { versionNegotiation: { mode }, capabilities: plan.rendersApps ? { extensions } : {} },
  );
  await client.connect(
    "url" in plan.server
      ? new StreamableHTTPClientTransport(new URL(plan.server.url))
      : new StdioClientTransport(plan.server),
  );
  try {
    const { tools } = await client.listTools();
    const { resources } = await client.listResources();
    const apps = [];
    for (const tool of tools) {
      const uri = getToolUiResourceUri(tool);
      if (uri !== undefined) {
        const listed = resources.find((resource) => resource.uri === uri);
        const { contents } = await client.readResource({ uri });
        const result = await client.callTool({ name: tool.name, arguments: {} });
        apps.push({ tool, listed, contents, result });
      }
    }
    const protocolVersion = client.getNegotiatedProtocolVersion();
    return { protocolVersion, extensions: client.getServerCapabilities()?.extensions, apps };
  } finally {
    await client.close();
  }
}

const [plan] = process.argv.slice(2);
if (plan === undefined) {
  throw new Error("usage: node apps.ts PLAN_JSON");
}
console.log(JSON.stringify(await run(JSON.parse(plan))));
