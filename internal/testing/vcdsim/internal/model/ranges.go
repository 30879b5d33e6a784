package model

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

// Range is a run of IPv4 addresses that includes both its ends.
type Range struct{ First, Last netip.Addr }

// RangeOf returns the size addresses that begin at this host number of the prefix.
func RangeOf(prefix netip.Prefix, host, size int) Range {
	return Range{First: Host(prefix, host), Last: Host(prefix, host+size-1)}
}

// Host returns the address of the prefix that has this host number.
func Host(prefix netip.Prefix, host int) netip.Addr {
	number := uint32(numberOf(prefix.Masked().Addr()) + host) //nolint:gosec // A host of the prefix has 32 bits.
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, number)))
}

// HostsOf returns the addresses of a prefix without its first and its last, which no host can have.
func HostsOf(prefix netip.Prefix) Range { return RangeOf(prefix, 1, 1<<(32-prefix.Bits())-2) }

func numberOf(address netip.Addr) int { return int(binary.BigEndian.Uint32(address.AsSlice())) }

func (r Range) Contains(address netip.Addr) bool {
	return address.Is4() && r.First.Compare(address) <= 0 && address.Compare(r.Last) <= 0
}

// List returns the addresses of the range. It stops after 4096, since a CIDR may have billions.
func (r Range) List() []netip.Addr {
	var list []netip.Addr
	for address := r.First; r.Contains(address) && len(list) < 4096; address = address.Next() {
		list = append(list, address)
	}
	return list
}

func (r Range) Size() int { return numberOf(r.Last) - numberOf(r.First) + 1 }

func (r Range) String() string { return r.First.String() + "-" + r.Last.String() }

// Ranges are the parts of a pool.
type Ranges []Range

func (rs Ranges) Contains(address netip.Addr) bool {
	return slices.ContainsFunc(rs, func(r Range) bool { return r.Contains(address) })
}

func (rs Ranges) Overlaps(other Range) bool {
	return slices.ContainsFunc(rs, func(r Range) bool { return r.Contains(other.First) || other.Contains(r.First) })
}

func (rs Ranges) Size() (size int) {
	for _, r := range rs {
		size += r.Size()
	}
	return size
}
