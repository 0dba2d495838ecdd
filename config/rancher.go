package config

var rancherKind = kind{name: "rancher"}
