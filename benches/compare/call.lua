-- wrk script: a modern tools/call, of add(2, 3) unless its argument is `spin`. Stops at the first wrong answer.
local calls = {
  add = { arguments = '{"a":2,"b":3}', answer = '"structuredContent":{"sum":5}' },
  spin = { arguments = '{"ms":1}', answer = '"text":"done"' },
}
local call

function init(arguments)
  local name = arguments[1] or "add"
  call = calls[name]
  wrk.method = "POST"
  wrk.body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"' .. name .. '","arguments":' .. call.arguments
    .. ',"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",'
    .. '"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{},"url":{}},"roots":{}},'
    .. '"io.modelcontextprotocol/clientInfo":{"name":"mcp-load","version":"0"}}}}'
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Accept"] = "application/json, text/event-stream"
  wrk.headers["MCP-Protocol-Version"] = "2026-07-28"
  wrk.headers["Mcp-Method"] = "tools/call"
  wrk.headers["Mcp-Name"] = name
end

function response(status, _, body)
  if status ~= 200 or not body:find(call.answer, 1, true) then
    io.stderr:write("wrong answer: " .. status .. " " .. body .. "\n")
    os.exit(1)
  end
end
