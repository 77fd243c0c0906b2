# The chart's defaults apply: the ClusterQueue `other` has no quota of its own, and borrows from the
# cohort `cluster`, which has 100 pods in a flavor of the region europe.
hw-kueue: {}
