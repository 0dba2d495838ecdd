package config

var huaweiKind = kind{name: "huaweicloud"}
