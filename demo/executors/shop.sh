#!/bin/sh
# Executes the shop's model with curl and jq, against the shop that `testrig demo --shop 2` starts.
#
#   testrig model drive demo/models/shop.json -- sh demo/executors/shop.sh

target=${TESTRIG_TARGET:-http://127.0.0.1:8080}
cookies=$(mktemp)
trap 'rm -f "$cookies"' EXIT

fetch() { curl --silent --show-error --fail --noproxy '*' -b "$cookies" -c "$cookies" -X "$1" "$target$2"; }

expect() {
  found=$(fetch GET /cart | jq ".$1")
  echo "the cart has $1 $found, and should have $2"
  [ "$found" = "$2" ]
}

perform() {
  case $1 in
    v_Home) fetch GET / ;;
    v_Offers) fetch GET /offers ;;
    v_Product) fetch GET /products/1 ;;
    v_Help) fetch GET /help ;;
    e_Add) fetch POST /cart/add ;;
    e_Remove) fetch POST /cart/remove ;;
    e_UseCoupon) fetch POST /cart/coupon ;;
    e_Empty) fetch POST /cart/empty ;;
    e_Pay) fetch POST /cart/pay ;;
    v_Cart | v_Checkout) expect total "$2" ;;
    v_Paid) expect items 0 ;;
  esac
}

jq --unbuffered --raw-output '"\(.name) \(.data.total)"' | while read -r name total; do
  if said=$(perform "$name" "$total" 2>&1); then
    echo '{"status": "pass"}'
  else
    jq --null-input --compact-output --arg said "$said" '{status: "fail", result: $said}'
  fi
done
