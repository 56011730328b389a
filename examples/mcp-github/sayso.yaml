# GitHub's MCP server, for one repository. sayso holds the GitHub token, and the agent never sees it.
#
#   GITHUB_TOKEN=… sayso serve --policy examples/mcp-github/sayso.yaml     # then point the client at /mcp/github

agents:
  - id: coder
users:
  - id: maria

tuples:
  - repo:acme/shop#read@agent:coder
  - repo:acme/shop#contribute@agent:coder
  - repo:acme/shop#maintainer@user:maria
  - mcp_tool:github/get_file_contents#invoke@agent:coder
  - mcp_tool:github/list_issues#invoke@agent:coder
  - mcp_tool:github/push_files#invoke@agent:coder
  - mcp_tool:github/create_pull_request#invoke@agent:coder
  - mcp_tool:github/merge_pull_request#invoke@agent:coder

servers:
  github:
    url: https://api.githubcopilot.com/mcp/
    headers: {Authorization: "Bearer ${GITHUB_TOKEN}"}
    # A call must be allowed on the tool, and on the repository that its arguments name.
    tools:
      get_file_contents: &reads
        effects: [read]
        requires: [{action: read, resource: "'repo:' + input.owner + '/' + input.repo"}]
      list_issues: *reads
      push_files: &writes
        effects: [write]
        requires: [{action: contribute, resource: "'repo:' + input.owner + '/' + input.repo"}]
      create_pull_request: *writes
      merge_pull_request: *writes

policies:
  - name: own-branches
    effect: deny
    resource_type: mcp_tool
    resource: github/push_files
    when: '!input.branch.matches("^agent/[a-z0-9-]+$")'
    message: Push to a branch named like agent/fix-typo, and open a pull request.

  - name: no-workflows
    effect: deny
    resource_type: mcp_tool
    resource: github/push_files
    when: input.files.exists(file, path_within(normalize_path(file.path, "/"), "/.github"))
    message: Workflows hold the repository's secrets.

  - name: merges
    effect: require_approval
    resource_type: mcp_tool
    resource: github/merge_pull_request
    approvers: repo:acme/shop#maintainer
    message: A maintainer decides what is merged.

limits:
  - {name: pull-requests, resource: github/create_pull_request, window: 1h, calls: 10}

tests:
  - name: one repository
    decide:
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/list_issues", input: {owner: acme, repo: shop}, expect: allow}
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/list_issues", input: {owner: acme, repo: payroll}, expect: deny}
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/delete_file", input: {owner: acme, repo: shop}, expect: deny}
  - name: changes
    decide:
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/push_files", input: {owner: acme, repo: shop, branch: agent/typo, files: [{path: README.md}]}, expect: allow}
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/push_files", input: {owner: acme, repo: shop, branch: main, files: [{path: README.md}]}, expect: deny}
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/push_files", input: {owner: acme, repo: shop, branch: agent/typo, files: [{path: docs/../.github/ci.yml}]}, expect: deny}
      - {subject: "agent:coder", action: invoke, resource: "mcp_tool:github/merge_pull_request", input: {owner: acme, repo: shop, pullNumber: 7}, expect: ask}
