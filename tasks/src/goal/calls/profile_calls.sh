# Notes the first call of each function that has a file in /var/cache/profile.
set -o functrace
trap '[[ ! -f /var/cache/profile/${FUNCNAME-} || -s /var/cache/profile/$FUNCNAME ]] ||
  echo 1 > "/var/cache/profile/$FUNCNAME"' DEBUG
