package docs_test

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var (
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading = regexp.MustCompile(`^#+ (.*)`)
	// GitHub drops these characters when it turns a heading into an anchor.
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	// repositoryPath matches a word that begins with one of the repository's top folders.
	repositoryPath = regexp.MustCompile(`^(?:\./)?((?:\.ci|cmd|docs|hack|internal|kubernetes|pkg|test)/[\w./*-]*?)(?:/?\.\.\.)?$`)
	pageInCode     = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// linkTargets returns the relative links of a line as paths from the repository's root, with their anchors.
func (p page) linkTargets(l line) (targets []string) {
	for _, match := range link.FindAllStringSubmatch(l.text, -1) {
		switch target := match[1]; {
		case strings.Contains(target, "://"):
		case strings.HasPrefix(target, "#"):
			targets = append(targets, p.path+target)
		default:
			targets = append(targets, path.Join(path.Dir(p.path), target))
		}
	}
	return targets
}

func (p page) anchors() (anchors []string) {
	for _, l := range p.prose {
		if match := heading.FindStringSubmatch(l.text); match != nil {
			words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
			anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
		}
	}
	return anchors
}

// checkTarget reports whether a file or folder exists, and has the heading that the anchor names.
// The path may be a pattern.
func checkTarget(target string) error {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	found, err := fs.Glob(checkout, path.Clean(file))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return fmt.Errorf("%s does not exist", file)
	}
	if hasAnchor && !slices.Contains(readPage(file).anchors(), anchor) {
		return fmt.Errorf("%s has no heading for #%s", file, anchor)
	}
	return nil
}

var _ = Describe("References", func() {
	It("has a file and a heading behind every link", func() {
		var found mistakes
		links := 0
		for _, p := range allPages() {
			for _, l := range p.prose {
				for _, target := range p.linkTargets(l) {
					links++
					found.add(l.where, checkTarget(target))
				}
			}
		}
		found.expectNone()
		Expect(links).To(BeNumerically(">", 100))
	})

	It("links to every page from the README", func() {
		readme := readPage("README.md")
		linked := []string{readme.path}
		for _, l := range readme.prose {
			linked = append(linked, readme.linkTargets(l)...)
		}
		for _, p := range allPages() {
			Expect(linked).To(ContainElement(p.path))
		}
	})

	It("names, in backticks and in commands, only paths that the repository has", func() {
		var found mistakes
		paths := 0
		check := func(where, code string) {
			for word := range strings.FieldsSeq(code) {
				if match := repositoryPath.FindStringSubmatch(word); match != nil {
					paths++
					found.add(where, checkTarget(match[1]))
				}
			}
		}
		for _, p := range allPages() {
			for _, l := range p.prose {
				for _, span := range codeSpan.FindAllStringSubmatch(l.text, -1) {
					check(l.where, span[1])
				}
			}
			for _, b := range p.blocks {
				if b.language == "sh" {
					check(b.where, b.text)
				}
			}
		}
		found.expectNone()
		Expect(paths).To(BeNumerically(">", 20))
	})

	It("has every page that a message, a comment, a script or a sample names", func() {
		var found mistakes
		names := 0
		for _, file := range append(filesUnder(".ci", "cmd", "hack", "internal", "kubernetes", "pkg", "test"), "Makefile") {
			for _, match := range pageInCode.FindAllStringSubmatch(readFile(file), -1) {
				names++
				found.add(file, checkTarget(match[1]))
			}
		}
		found.expectNone()
		Expect(names).To(BeNumerically(">", 10))
	})
})
