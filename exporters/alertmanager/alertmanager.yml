route:
  receiver: team
  group_by: [alertname, job, tool]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: ['severity="page"']
      receiver: on-call
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 4h

# Both lead to the demo agent, which prints what it gets. Put your pager and your chat here.
receivers:
  - name: on-call
    webhook_configs:
      - url: http://demo-agent:8080/on-call
  - name: team
    webhook_configs:
      - url: http://demo-agent:8080/team
