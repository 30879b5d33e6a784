package api

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Sizes are counted in MiB.
const (
	mib int64 = 1
	gib       = 1024 * mib
	tib       = 1024 * gib
)

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?)[\s\p{Zs}]*(?:([kmgt])i?b?)?$`)

// parseSize returns a size in MiB, and whether it was a bare number, which counts in bareUnit. The
// units G and GB count in powers of two like Gi, because they do in VCD's portal.
func parseSize(s string, bareUnit int64) (size int64, bare bool, err error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(s))
	if match == nil {
		return 0, false, errors.New("must be a number with an optional unit, such as 8Gi")
	}
	amount, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return 0, false, errors.New("is too large; write a size such as 8Gi")
	}
	unit := match[2]
	bare = unit == ""
	if bare {
		amount *= float64(bareUnit)
	} else {
		// Each unit is 1024 times the one before it, and the result is in the second.
		amount *= math.Pow(1024, float64(strings.Index("kmgt", unit)-1))
	}
	// The cap keeps an absurd amount from overflowing. It is still larger than any size that is accepted.
	return int64(math.Ceil(min(amount, math.MaxInt32))), bare, nil
}

func memorySize(dst *int64) reader {
	return scalar(dst, func(s string) (int64, error) {
		size, bare, err := parseSize(s, mib)
		switch {
		case err != nil:
			return 0, err
		case bare && size > 0 && size <= 512:
			return 0, fmt.Errorf("a bare number is in MiB, and %s MiB is too little for a node; for %s GiB write %sGi", s, s, s)
		case size < 512*mib || size > 24*tib:
			return 0, errors.New("must be from 512Mi to 24Ti; a bare number is in MiB")
		case size%4 != 0:
			return 0, fmt.Errorf("must be a multiple of 4 MiB, such as %dMi", (size+3)/4*4)
		}
		return size, nil
	})
}

func diskSize(dst *int64) reader {
	return scalar(dst, func(s string) (int64, error) {
		size, bare, err := parseSize(s, gib)
		switch {
		case err != nil:
			return 0, err
		case bare && size >= 8*tib:
			return 0, fmt.Errorf("a bare number is in GiB, which makes this a very large disk; write %sMi, or %sGi if that is meant", s, s)
		case size < gib || size > 62*tib:
			return 0, errors.New("must be from 1Gi to 62Ti; a bare number is in GiB")
		}
		return size, nil
	})
}
