// Package proof holds the tests and benchmarks behind docs/benchmarks.md. They drive
// every kind of group through its real driver, against its simulator.
//
//	go test -v ./cmd/nodegroupctl/internal/proof                  quick, as in CI
//	go test -v ./cmd/nodegroupctl/internal/proof -thorough        the published figures
//	go test -run '^$' -bench . ./cmd/nodegroupctl/internal/proof
package proof
