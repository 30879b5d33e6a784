package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// PollPeriod is how often the file is read. Polling sees through the
// symbolic links that the kubelet swaps in a mounted Secret, which watches miss.
const PollPeriod = time.Second

// File holds the latest good settings from a file.
type File struct {
	path string
	// previous and adopted are used by one goroutine at a time.
	previous, adopted reading

	mu      sync.Mutex
	good    *Settings
	mistake error
}

// reading is what one read of the file gave.
type reading struct{ content, failure string }

// NewFile reads the file. An empty path means the defaults.
func NewFile(path string) *File {
	f := &File{path: path}
	if path == "" {
		f.good = Defaults()
		return f
	}
	f.previous = f.read()
	f.adopt(f.previous)
	return f
}

// Current returns the latest good settings, and what is wrong with the file
// now. They are nil if it has never been good: the defaults would then reach
// for public repositories, against the wish of whoever named a file.
func (f *File) Current() (*Settings, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good, f.mistake
}

// Poll adopts a change once two reads in a row agree, so that a file that an
// editor has emptied in order to write it is not taken for a return to the defaults.
func (f *File) Poll() (changed bool) {
	now := f.read()
	changed = now == f.previous && now != f.adopted
	if f.previous = now; changed {
		f.adopt(now)
	}
	return changed
}

func (f *File) read() reading {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return reading{failure: err.Error()}
	}
	return reading{content: string(content)}
}

func (f *File) adopt(r reading) {
	f.adopted = r
	parsed, err := Parse([]byte(r.content))

	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.failure != "":
		f.mistake = fmt.Errorf("--gpu-settings: %s", r.failure)
	case err != nil:
		f.mistake = fmt.Errorf("--gpu-settings %s: %w", f.path, err)
	default:
		for _, c := range []*Chart{&parsed.Charts.Prometheus, &parsed.Charts.Operator, &parsed.Charts.Adapter} {
			if archive := &c.Archive; *archive != "" && !filepath.IsAbs(*archive) {
				*archive = filepath.Join(filepath.Dir(f.path), *archive)
			}
		}
		f.good, f.mistake = parsed, nil
	}
}
