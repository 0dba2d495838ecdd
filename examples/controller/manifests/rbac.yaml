apiVersion: v1
kind: ServiceAccount
metadata: {name: nodepool-controller, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodepool-controller}
rules:
  - {apiGroups: [example.com], resources: [nodepools], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [nodepools/status], verbs: [update]}
  # The drain needs these, but for watch.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodepool-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodepool-controller}
subjects: [{kind: ServiceAccount, name: nodepool-controller, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodepool-controller, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nodegroupkit-journal], verbs: [get, create, patch]}
  # Leader election needs these.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodepool-controller], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodepool-controller, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodepool-controller}
subjects: [{kind: ServiceAccount, name: nodepool-controller, namespace: kube-system}]
