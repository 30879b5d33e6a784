package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// settingsPeriod is how often the file is read. Polling sees through the
// symbolic links that the kubelet swaps in a mounted Secret, which watches miss.
const settingsPeriod = time.Second

// settingsFile holds the latest good settings from a file.
type settingsFile struct {
	path string
	// previous and adopted are used by one goroutine at a time.
	previous, adopted reading

	mu      sync.Mutex
	good    *settings
	mistake error
}

// reading is what one read of the file gave.
type reading struct{ content, failure string }

// newSettingsFile reads the file. An empty path means the defaults.
func newSettingsFile(path string) *settingsFile {
	f := &settingsFile{path: path}
	if path == "" {
		f.good = defaultSettings()
		return f
	}
	f.previous = f.read()
	f.adopt(f.previous)
	return f
}

// current returns the latest good settings, and what is wrong with the file
// now. They are nil if it has never been good: the defaults would then reach
// for public repositories, against the wish of whoever named a file.
func (f *settingsFile) current() (*settings, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.good, f.mistake
}

// poll adopts a change once two reads in a row agree, so that a file that an
// editor has emptied in order to write it is not taken for a return to the defaults.
func (f *settingsFile) poll() (changed bool) {
	now := f.read()
	changed = now == f.previous && now != f.adopted
	if f.previous = now; changed {
		f.adopt(now)
	}
	return changed
}

func (f *settingsFile) read() reading {
	content, err := os.ReadFile(f.path)
	if err != nil {
		return reading{failure: err.Error()}
	}
	return reading{content: string(content)}
}

func (f *settingsFile) adopt(r reading) {
	f.adopted = r
	parsed, err := parseSettings([]byte(r.content))

	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.failure != "":
		f.mistake = fmt.Errorf("--gpu-settings: %s", r.failure)
	case err != nil:
		f.mistake = fmt.Errorf("--gpu-settings %s: %w", f.path, err)
	default:
		for _, c := range charts {
			if archive := &c.settings(parsed).Archive; *archive != "" && !filepath.IsAbs(*archive) {
				*archive = filepath.Join(filepath.Dir(f.path), *archive)
			}
		}
		f.good, f.mistake = parsed, nil
	}
}
