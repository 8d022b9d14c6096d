use heddle_model::*;
use heddle_wire::convert::Wire;
use heddle_wire::proto::*;
use heddle_wire::{AllocateCall, Message};

use crate::*;

fn request() -> AllocateRequest {
    let ask = |priority, location: &str, size: &Resources, count| Ask {
        location: location.into(),
        ..Ask::anywhere(RequestKey { priority, id: 7 }, size.clone(), count)
    };
    let (small, large) = (Resources::new(1024, 1), Resources::new(2048, 1).with(2, 5));
    let asks = vec![
        ask(1, "a", &small, 1),
        ask(1, "b", &small, 0),
        ask(1, "/r", &small, 300),
        Ask { relax_locality: false, ..ask(1, "*", &small, 2) },
        ask(2, "a", &large, 1),
        ask(2, "*", &large, 3),
        Ask { label: Some("gpu".into()), ..ask(2, "*", &large, 4) },
    ];
    AllocateRequest { response_id: 9, asks, releases: vec![CONTAINER], ..Default::default() }
}

#[test]
fn asks_that_are_alike_keep_their_own_places_and_counts() {
    let bytes = request().to_proto(&types()).encode_length_delimited_to_vec();
    let call = AllocateCall::decode_length_delimited(bytes.into()).unwrap();
    assert_eq!(call.into_request(&types()), Ok(request()));
}

#[test]
fn whatever_byte_is_changed_it_is_read_as_prost_reads_it() {
    let (whole, types) = (request().to_proto(&types()).encode_length_delimited_to_vec(), types());
    for at in 0..whole.len() {
        for byte in 0..=u8::MAX {
            let mut bytes = whole.clone();
            bytes[at] = byte;
            let plain = AllocateRequestProto::decode_length_delimited(&*bytes).ok();
            let quick = AllocateCall::decode_length_delimited(bytes.into()).ok();
            assert_eq!(
                quick.map(|call| call.into_request(&types)),
                plain.map(|proto| AllocateRequest::from_proto(proto, &types)),
                "with {byte} at {at}"
            );
        }
    }
}
