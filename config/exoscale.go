package config

var exoscaleKind = kind{name: "exoscale"}
