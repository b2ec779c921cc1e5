use crate::devices;
use warpsmith::{ErrorKind, Result};

#[test]
fn copies_go_into_out_of_and_between_parts() -> Result<()> {
    for device in devices() {
        let source = device.upload(&[1u16, 2, 3, 4, 5])?;
        let mut target = device.zeros::<u16>(8)?;
        target.slice_mut(1..4)?.copy_from(&source.slice(2..)?)?;
        target.slice_mut(5..=6)?.copy_from_slice(&[8, 9])?;
        assert_eq!(target.to_vec()?, [0, 3, 4, 5, 0, 8, 9, 0]);

        let (mut low, mut high) = target.split_at_mut(4)?;
        high.copy_from(&low)?;
        low.slice_mut(2..)?.fill_zeros()?;
        let mut host = [7; 6];
        target.slice(1..)?.slice(..6)?.copy_to_slice(&mut host)?;
        assert_eq!(host, [3, 0, 0, 0, 3, 4]);
    }
    Ok(())
}

#[test]
fn a_cast_sees_the_same_bytes_if_they_fit() -> Result<()> {
    for device in devices() {
        let mut bytes = device.upload(&[1u8, 2, 3, 4, 5, 6, 7])?;
        bytes.slice_mut(4..6)?.cast_mut::<u16>()?.copy_from_slice(&[0x0908])?;
        assert_eq!(bytes.slice(2..6)?.cast::<u16>()?.to_vec()?, [0x0403, 0x0908]);
        let refusals = [
            bytes.cast::<u16>().err(),
            bytes.slice(1..)?.cast::<u16>().err(),
            bytes.cast::<[u8; 0]>().err(),
        ];
        assert_eq!(refusals.map(|it| it.map(|it| it.kind())), [Some(ErrorKind::Argument); 3]);
    }
    Ok(())
}

#[test]
fn empty_buffers_and_parts_work() -> Result<()> {
    for device in devices() {
        let (mut empty, full) = (device.upload::<f32>(&[])?, device.zeros::<f32>(4)?);
        empty.copy_from(&full.slice(4..)?)?;
        assert!(empty.to_vec()?.is_empty());
        assert_eq!(device.upload(&[[0u8; 0]; 3])?.to_vec()?.len(), 3);
    }
    Ok(())
}

#[test]
fn a_range_or_a_length_that_does_not_fit_is_refused() -> Result<()> {
    for (device, other) in devices().into_iter().zip(devices()) {
        let mut buffer = device.upload(&[1u8, 2, 3])?;
        let refusals = [
            buffer.slice(..4).err(),
            buffer.slice(4..).err(),
            buffer.slice(..=usize::MAX).err(),
            buffer.split_at_mut(4).err(),
            buffer.copy_from_slice(&[0; 4]).err(),
            buffer.copy_to_slice(&mut [0; 2]).err(),
            buffer.copy_from(&device.zeros(2)?).err(),
            buffer.copy_from(&other.zeros(3)?).err(),
        ];
        assert_eq!(refusals.map(|it| it.map(|it| it.kind())), [Some(ErrorKind::Argument); 8]);
        assert_eq!(buffer.to_vec()?, [1, 2, 3]);
    }
    Ok(())
}

#[test]
fn a_failed_allocation_leaves_the_device_usable() -> Result<()> {
    for device in devices() {
        for len in [1 << 45, 1 << 61, usize::MAX] {
            assert_eq!(device.zeros::<u64>(len).unwrap_err().kind(), ErrorKind::Memory);
        }
        assert_eq!(device.zeros::<u64>(2)?.to_vec()?, [0, 0]);
    }
    Ok(())
}
