// Package proof holds the tests and benchmarks behind docs/benchmarks.md. They drive
// every kind of group through its real driver, against its simulator.
//
//	go test -v ./internal/proof                  quick, as in CI
//	go test -v ./internal/proof -thorough        the published figures
//	go test -run '^$' -bench . ./internal/proof
package proof
