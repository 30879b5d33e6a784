// Package docs_test keeps the manual true to the product. It decodes the examples, follows the links,
// and compares the list of Events with the code. It starts no process and uses no network.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestDocs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "The manual")
}

var checkout = os.DirFS("../..")

// page is a Markdown file, split into its prose and its fenced code blocks.
type page struct {
	path   string
	prose  []line
	blocks []block
}

type line struct {
	// where is the file and the line number, for a failure's message.
	where, text string
}

// block is a fenced code block, without the indentation that it has in a list.
type block struct {
	where, language, text string
}

var fence = regexp.MustCompile("^( *)```(\\w*)$")

func readPage(path string) page {
	GinkgoHelper()
	p := page{path: path}
	var open *block
	var indent string
	for i, text := range strings.Split(readFile(path), "\n") {
		where := fmt.Sprintf("%s:%d", path, i+1)
		switch match := fence.FindStringSubmatch(text); {
		case match != nil && open == nil:
			open, indent = &block{where: where, language: match[2]}, match[1]
		case match != nil:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(text, indent) + "\n"
		default:
			p.prose = append(p.prose, line{where, text})
		}
	}
	Expect(open).To(BeNil(), "a code block is never closed")
	return p
}

// allPages returns the README, the guide for contributors and every page under docs/.
func allPages() []page {
	GinkgoHelper()
	pages := []page{readPage("README.md"), readPage("CONTRIBUTING.md")}
	for _, path := range filesUnder("docs") {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, readPage(path))
		}
	}
	return pages
}

func filesUnder(folders ...string) (paths []string) {
	GinkgoHelper()
	for _, folder := range folders {
		Expect(fs.WalkDir(checkout, folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return err
		})).To(Succeed())
	}
	return paths
}

func readFile(path string) string {
	GinkgoHelper()
	text, err := fs.ReadFile(checkout, path)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// mistakes collects all that a spec finds, so that one run shows everything that needs mending.
type mistakes []string

func (m *mistakes) add(where string, err error) {
	if err != nil {
		*m = append(*m, where+": "+err.Error())
	}
}

func (m mistakes) expectNone() {
	GinkgoHelper()
	if len(m) > 0 {
		Fail(strings.Join(m, "\n"))
	}
}
