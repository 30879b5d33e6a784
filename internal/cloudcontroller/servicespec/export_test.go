package servicespec

var UserKeys = userKeys
