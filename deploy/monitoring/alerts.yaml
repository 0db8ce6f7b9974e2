# Rules for Prometheus, and the spec of a PrometheusRule. They take one namespace for one installation.
groups:
- name: bindery
  rules:
  - alert: BinderyIsNotScraped
    # With a release for each shard, repeat this rule for each, as absent(bindery_ready{job="NAME"}).
    expr: absent(bindery_ready)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No replica of Bindery reports.
      description: Look at its Pods or units, and at the scrape's target.
  - alert: BinderyReplicaIsDown
    expr: up{job=~".*bindery.*"} == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The replica {{ $labels.instance }} does not answer the scrape.
      description: Look at its Pod or unit. If it had no standby, its tenants are not served.
  - alert: BinderyIsNotReady
    expr: bindery_ready == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The replica {{ $labels.instance }} cannot do all of its work.
      description: The body of /readyz names the cause, such as a backend, a Lease or a task.
  - alert: BinderyLeaseHasNoHolder
    expr: group by (namespace, lease) (last_over_time(bindery_lease_held[1h])) unless group by (namespace, lease) (bindery_lease_held == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: Nobody holds the Lease {{ $labels.lease }}, so its tenants are not served.
      description: Run bindery doctor. This alert ends an hour after the Lease was last reported, which is right after a change of mode and otherwise no recovery.
  - alert: BinderyExportIsNotServed
    expr: min by (namespace, job, export) (bindery_export_ready) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Some tenants of {{ $labels.export }} cannot be served.
      description: The body of /readyz names the endpoint and the cause.
  - alert: BinderyTaskFails
    expr: sum by (namespace, job, task) (increase(bindery_task_failures_total[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The task {{ $labels.task }} keeps failing.
      description: Search the log for its name.
  - alert: BinderyHookFails
    expr: sum by (namespace, job, hook) (increase(bindery_hook_failures_total[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The tenant hook {{ $labels.hook }} keeps failing.
      description: The log names the tenant.
  - alert: BinderyReconcilesFail
    expr: >-
      sum by (namespace, job, controller) (rate(bindery_reconciles_total{outcome="retry"}[10m]))
      / sum by (namespace, job, controller) (rate(bindery_reconciles_total[10m])) > 0.2
      and sum by (namespace, job, controller) (rate(bindery_reconciles_total{outcome="retry"}[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a fifth of the reconciles of {{ $labels.controller }} fail.
      description: bindery_tenant_recent_failures says whether it is one tenant or all.
  - alert: BinderyReconcilesAreLate
    expr: >-
      histogram_quantile(0.5, sum by (namespace, job, controller, le) (rate(workqueue_queue_duration_seconds_bucket[10m]))) > 10
      and on (namespace, job, controller) bindery_reconciles_total
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Half of the work of {{ $labels.controller }} waits for over 10 s.
      description: Unless it is the backlog of one tenant, raise --workers or add active replicas.
  - alert: BinderyTenantsAreOrphaned
    expr: max by (namespace, job, export, hook) (bindery_tenants_orphaned) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: It is not known whether some tenants of {{ $labels.export }} have left.
      description: An endpoint that had them gives no list. Nothing is removed meanwhile.
  - alert: BinderyHoldsOrphans
    expr: max by (namespace, job, backend) (bindery_orphans_held) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The backend {{ $labels.backend }} has data of objects or tenants that vanished without a deletion.
      description: Run bindery orphans list. If kcp was restored, have the tenants create them again before --orphan-retention is over.
  - alert: BinderyBackendIsDown
    expr: min by (namespace, job, backend) (bindery_backend_up) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The backend {{ $labels.backend }} cannot be reached, so the objects with children there are Unknown.
      description: bindery status has the cause.
  - alert: BinderyTenantsAreHeldBack
    expr: max by (namespace, job, export) (bindery_tenants{state="path_unconfirmed"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Some tenants of {{ $labels.export }} are not served, because their paths are not confirmed.
      description: bindery doctor names them.
  - alert: BinderyTenantsAreStuck
    expr: max by (namespace, job, export) (bindery_tenants_stuck) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Some tenants of {{ $labels.export }} cannot get its current schemas.
      description: Their objects are not reconciled, and all others are read without the cache. Run bindery doctor.
  - alert: BinderyObjectsAreUndecodable
    expr: sum by (namespace, job, export, kind) (increase(bindery_undecodable_objects_total[30m])) > 0
    labels: {severity: info}
    annotations:
      summary: A tenant has a {{ $labels.kind }} that does not fit its Go type.
      description: The log names it. Tighten the CRD.
  - alert: BinderyInventoryIsNotInForce
    expr: min by (namespace, job) (bindery_capacity_inventory_in_force) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The inventory file is invalid, or waits for confirmation.
      description: Run kubectl describe inventory in the provider workspace.
  - alert: BinderyLedgerWritesFail
    expr: sum by (namespace, job) (increase(bindery_capacity_ledger_writes_total{outcome="failure"}[5m])) > 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: The capacity ledger cannot be written, so sales and releases wait.
      description: The log has the answer of kcp.
  - alert: BinderyTenantClusterFails
    expr: min by (namespace, job, cluster) (bindery_capacity_cluster_up) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The Nodes of {{ $labels.cluster }} are not kept true.
      description: Its TenantCluster says why. Its released instances stay off the market.
  - alert: BinderyPeerFails
    expr: min by (namespace, job, peer) (bindery_capacity_peer_up) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The seller {{ $labels.peer }} gives no usable answer.
      description: Its Peer says why.
  - alert: BinderyCleanUpIsRefused
    expr: sum by (namespace, job) (increase(bindery_tenancy_cleanups_refused_total[30m])) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: A deleted Tenant may still have a working kubeconfig, or a workspace.
      description: Look for WorkspaceRecords in the state Ending.
  - alert: BinderySchemaIsHeld
    expr: max by (namespace, job) (bindery_sync_schemas_held) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: An operator's new schema has breaking changes, so tenants still have the old one.
      description: Read status.held of the SyncedResources, and then run "bindery sync accept".
  - alert: BinderyRolloutHasFailed
    expr: max by (namespace, job, blueprint, phase) (bindery_rollout_phase{phase=~"Halted|RolledBack"}) > 0
    labels: {severity: warning}
    annotations:
      summary: The rollout of {{ $labels.blueprint }} is {{ $labels.phase }}.
      description: Run "bindery rollout status" to see who has failed, and why.
