package config

var datacrunchKind = kind{name: "datacrunch"}
