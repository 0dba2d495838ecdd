package screen

import (
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// quiet is how long work may take before it is worth a progress line.
	quiet = 400 * time.Millisecond
	// patience is the same for a pipe, where the line stays.
	patience  = 2 * time.Second
	frameTime = 100 * time.Millisecond
)

var frames = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Progress tells how something slow is going. On a terminal it is one line that
// keeps changing and then vanishes. Elsewhere each update is a line.
type Progress struct {
	screen *Screen
	began  time.Time
	live   bool
	stop   chan struct{}
	drawn  sync.WaitGroup

	mu    sync.Mutex
	spans []Span
}

// Progress starts a progress line. In a pipe, what it starts with is shown only if that lasts.
func (s *Screen) Progress(spans ...Span) *Progress {
	p := &Progress{screen: s, began: time.Now(), spans: spans, stop: make(chan struct{})}
	if p.live = IsTerminal(s.out) && os.Getenv("TERM") != "dumb"; p.live {
		p.drawn.Go(p.draw)
	} else if len(spans) > 0 {
		p.drawn.Go(func() { p.mention(spans) })
	}
	return p
}

// Update changes what the line says.
func (p *Progress) Update(spans ...Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.live && !slices.Equal(spans, p.spans) {
		p.screen.Line(p.timed(spans)...)
	}
	p.spans = spans
}

// Stop clears the line and returns the time that has passed.
func (p *Progress) Stop() time.Duration {
	close(p.stop)
	p.drawn.Wait()
	return p.elapsed()
}

func (p *Progress) elapsed() time.Duration { return time.Since(p.began).Truncate(time.Second) }

func (p *Progress) timed(spans []Span) []Span {
	return append([]Span{Muted.Sprintf("%s  ", p.elapsed())}, spans...)
}

func (p *Progress) mention(first []Span) {
	select {
	case <-p.stop:
	case <-time.After(patience):
		p.mu.Lock()
		defer p.mu.Unlock()
		if slices.Equal(first, p.spans) {
			p.screen.Line(p.timed(first)...)
		}
	}
}

func (p *Progress) draw() {
	defer p.screen.write("", false)
	for frame, pause := 0, quiet; ; frame, pause = frame+1, frameTime {
		select {
		case <-p.stop:
			return
		case <-time.After(pause):
		}
		p.mu.Lock()
		line := p.screen.render(Accent.Sprintf("%c ", frames[frame%len(frames)])) + p.screen.render(p.timed(p.spans)...)
		p.mu.Unlock()
		// A line that wrapped could not be replaced.
		if width, _, err := term.GetSize(int(p.screen.out.(*os.File).Fd())); err == nil && width > 1 {
			line = p.screen.styles[Plain].MaxWidth(width - 1).Render(line)
		}
		p.screen.write(line, true)
	}
}
