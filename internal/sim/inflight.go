package sim

import "sync"

// inFlight counts the requests that are being served. A sync.WaitGroup will not do: a
// client's executor outlives its caller, so a request may begin while a test waits.
type inFlight struct {
	mu    sync.Mutex
	count int
	// idle is closed when count drops to 0.
	idle chan struct{}
}

func (f *inFlight) Go(serve func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count++; f.count == 1 {
		f.idle = make(chan struct{})
	}
	go func() {
		defer f.done()
		serve()
	}()
}

func (f *inFlight) done() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count--; f.count == 0 {
		close(f.idle)
	}
}

func (f *inFlight) Wait() {
	f.mu.Lock()
	idle, busy := f.idle, f.count > 0
	f.mu.Unlock()
	if busy {
		<-idle
	}
}
