# No thresholds can tell two equal nodes apart, but any policy also turns make_room on. So does
# `rebalance = { make_room = true; };` in monoq.conf.
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  LowNodeUtilization:
    enabled: true
    params:
      nodeResourceUtilizationThresholds:
        thresholds: {memory: 50}
        targetThresholds: {memory: 51}
