// Package wire holds the messages of Cluster Autoscaler's gRPC protocol.
package wire

//go:generate go run -C ../generate . ../wire wire.proto
