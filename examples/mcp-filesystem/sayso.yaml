# The official filesystem server, run by sayso. The agent reads the notes, and writes drafts with approval.
#
#   sayso serve --policy examples/mcp-filesystem/sayso.yaml     # then point the client at /mcp/files

agents:
  - id: assistant

servers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", /srv/notes]
    hold: 30s
    tools:
      list_directory: {effects: [read]}
      read_text_file: {effects: [read]}
      read_multiple_files: {effects: [read]}
      write_file: {effects: [write]}
      edit_file: {effects: [write]}

# Each rule says where a tool may go. A path that cannot be read in one way, such as a relative one,
# satisfies none of them. Tools that no rule names are not even listed.
policies:
  - name: read-notes
    effect: allow
    resource_type: mcp_tool
    resource: [files/list_directory, files/read_text_file]
    when: path_within(input.path, "/srv/notes")

  - name: read-many-notes
    effect: allow
    resource_type: mcp_tool
    resource: files/read_multiple_files
    when: input.paths.all(path, path_within(path, "/srv/notes"))

  - name: write-drafts
    effect: allow
    resource_type: mcp_tool
    resource: [files/write_file, files/edit_file]
    when: path_within(input.path, "/srv/notes/drafts")

  - name: writes-need-approval
    effect: require_approval
    resource_type: mcp_tool
    when: '"write" in action.effects'
    message: Someone must see what would be written.

  - name: private-notes
    effect: deny
    resource_type: mcp_tool
    when: mentions_path(input, "/srv/notes/private")
    message: That folder is private.

tests:
  - name: reading
    decide:
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/read_text_file", input: {path: /srv/notes/todo.md}, expect: allow}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/read_text_file", input: {path: /srv/notes/../keys}, expect: deny}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/read_text_file", input: {path: /srv/notes/a/../Private/pay.md}, expect: deny}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/read_multiple_files", input: {paths: [/srv/notes/a.md, /etc/passwd]}, expect: deny}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/read_multiple_files", input: {paths: [/srv/notes/a.md]}, expect: allow}
  - name: writing
    decide:
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/write_file", input: {path: /srv/notes/drafts/a.md}, expect: ask}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/write_file", input: {path: /srv/notes/drafts/../todo.md}, expect: deny}
      - {subject: "agent:assistant", action: invoke, resource: "mcp_tool:files/move_file", input: {source: /srv/notes/a.md}, expect: deny}
